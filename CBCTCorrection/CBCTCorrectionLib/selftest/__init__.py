"""The tests that need the application. They ship with the module, so that users can run them too."""
