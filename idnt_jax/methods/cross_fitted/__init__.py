"""idnt-cf: the default method."""
