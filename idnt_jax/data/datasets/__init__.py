"""Import paths of the first release. The code is in datasets/."""
