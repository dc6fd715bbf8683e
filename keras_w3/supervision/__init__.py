"""What the network learns from: classes, weight maps and augmentation. No TensorFlow."""
