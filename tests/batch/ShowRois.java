import ij.IJ;
import ij.ImagePlus;
import ij.gui.ImageCanvas;
import ij.gui.Overlay;
import ij.gui.Roi;
import ij.io.RoiDecoder;
import java.awt.Graphics;
import java.awt.Point;
import java.awt.image.BufferedImage;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.Collections;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/**
 * Takes pairs of an image and a zip of ROIs. For each channel, slice and frame on which ImageJ
 * draws a ROI, it prints the image, the ROI's name and checksum, that position, and its pixels.
 */
public class ShowRois {
    public static void main(String[] paths) throws Exception {
        // The ROI Manager needs a screen. Its Show All draws with this method, which does not.
        Method draw =
            ImageCanvas.class.getDeclaredMethod("drawOverlay", Overlay.class, Graphics.class);
        draw.setAccessible(true);
        for (int pair = 0; pair < paths.length; pair += 2) {
            ImagePlus image = IJ.openImage(paths[pair]);
            ImageCanvas canvas = new ImageCanvas(image);
            ZipFile zip = new ZipFile(paths[pair + 1]);
            for (ZipEntry entry : Collections.list(zip.entries())) {
                Roi roi = RoiDecoder.openFromByteArray(zip.getInputStream(entry).readAllBytes());
                for (int index = 1; index <= image.getStackSize(); index++) {
                    int[] at = image.convertIndexToPosition(index);
                    image.setPosition(at[0], at[1], at[2]);
                    BufferedImage screen = new BufferedImage(64, 64, BufferedImage.TYPE_INT_ARGB);
                    draw.invoke(canvas, new Overlay(roi), screen.getGraphics());
                    if (Arrays.stream(screen.getRGB(0, 0, 64, 64, null, 0, 64)).anyMatch(v -> v != 0)) {
                        System.out.printf(
                            "%s %s %s %d %d %d", image.getTitle(), roi.getName(),
                            roi.getProperty("w3_checksum"), at[0], at[1], at[2]);
                        for (Point pixel : roi.getContainedPoints()) {
                            System.out.printf(" %d %d", pixel.y, pixel.x);
                        }
                        System.out.println();
                    }
                }
            }
        }
        System.exit(0);
    }
}
