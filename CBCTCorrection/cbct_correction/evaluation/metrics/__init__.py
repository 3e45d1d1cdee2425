"""The figures of image quality. They need only numpy, scipy and SimpleITK."""
