"""An import path of the first release. The code is in encoders/."""
