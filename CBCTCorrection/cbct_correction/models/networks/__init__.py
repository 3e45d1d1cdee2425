"""One file for each network, with its presets and recipes. The file's name is the network's."""
