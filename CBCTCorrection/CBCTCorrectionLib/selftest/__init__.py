"""The tests that need the application. They ship with the module, so that users can run them too."""

import pkgutil
import unittest


def allTests() -> unittest.TestSuite:
    names = [f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__)]
    return unittest.defaultTestLoader.loadTestsFromNames(names)
