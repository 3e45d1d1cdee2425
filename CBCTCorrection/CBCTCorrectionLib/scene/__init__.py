"""The MRML scene, without Qt or the application, so that it can be tested outside Slicer."""
