"""`segment` on files from other programs, whose true axes and pixel sizes are known."""

from pathlib import Path

import pytest

from keras_w3.io.images.stack import open_stack

CHANNEL, AXES = ("--channel", "2"), ("--axes", "ZYX")
# The option that the file needs, its pixel size, and the axes and shape of each series' labels.
FILES = {
    "qupath_cells-2c.ome.tif": (CHANNEL, 0.25, [("YX", 131, 93)]),
    "qupath_cells-2t.ome.tif": ((), 0.25, [("TYX", 2, 131, 93)]),
    "qupath_cells.tif": ((), 0.25, [("YX", 131, 93)]),
    "qupath_cells-gray16.tif": ((), 0.25, [("YX", 131, 93)]),
    "qupath_cells.png": ((), None, [("YX", 131, 93)]),
    "qupath_cells.jpg": ((), None, [("YX", 261, 185)]),
    "galaxy_multiseries.ome.tiff": (CHANNEL, 0.65, [("YX", 5, 5)] * 6),
    "galaxy_image-02.zarr": ((), 1.0, [("YX", 200, 200)]),
    "instanseg_HE_example.tif": ((), 0.50008, [("YX", 1484, 1380)]),
    "stardist_img2d.tif": ((), None, [("YX", 512, 512)]),
    "stardist_img3d.tif": (AXES, None, [("ZYX", 31, 61, 57)]),
    "cellprofiler_01_POS002_D.TIF": ((), None, [("YX", 1006, 1000)]),
    "cellprofiler_3d_monolayer_labels.tiff": (AXES, None, [("ZYX", 60, 256, 256)]),
    "serialcellpose_EmbryoTorax.tif": (CHANNEL, 0.10378, [("YX", 512, 512)]),
    "ijtiff_32x32x6x12-IJ-LUT.tif": (CHANNEL, None, [("TYX", 12, 32, 32)]),
    "ijtiff_Rlogo.tif": ((), None, [("YX", 76, 100)]),
    "labkit_blobs.tif": ((), None, [("YX", 254, 256)]),
    "labkit_blobs_segmentation.tif": ((), None, [("YX", 254, 256)]),
    "aics_s_1_t_1_c_1_z_1.czi": ((), 1.08333, [("YX", 325, 475)]),
    "aics_RGB-multichannel.czi": (("--channel", "Pol_15"), 2.95849, [("YX", 81, 147)]),
    "pims_cluster.nd2": (CHANNEL, 0.16781, [("TZYX", 3, 10, 31, 38)]),
    "readlif_wavelength-sweep.lif": (
        CHANNEL,
        0.10481,
        [("YX", 64, 64)] * 2 + [("TZYX", 2, 11, 64, 64)],
    ),
    "usiigaci_set18_phase.png": ((), None, [("YX", 1022, 1024)]),
}


@pytest.mark.parametrize("name", FILES)
def test_labels_have_the_files_axes_and_calibration(run, real_files, name):
    (option, pixel_size, expected), path = FILES[name], real_files / "files" / name
    if option:
        result = run("segment", path)
        assert result.exit_code == 1
        assert [each in result.stderr for each in ("--channel", "--axes")] == [
            option[0] == each for each in ("--channel", "--axes")
        ]
    assert run("segment", path, *option).exit_code == 0
    for labels, layout in zip(
        sorted(Path("w3_results").glob("*_masks.tif")), expected, strict=True
    ):
        with open_stack(labels) as stack:
            assert (stack.axes, *stack.shape) == layout
            assert stack.calibration.pixel_size == pytest.approx(pixel_size, abs=1e-5)
