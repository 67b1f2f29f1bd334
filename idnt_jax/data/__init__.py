"""Import paths of the first release. The code is in readers/ and datasets/."""
