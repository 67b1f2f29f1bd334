"""The 15 methods that Guo, Wang and Yi (2023) compare with, and two later ones."""
