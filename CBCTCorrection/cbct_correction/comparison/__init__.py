"""The two methods that Harms et al. compare with, in compact form. Imports no torch."""
