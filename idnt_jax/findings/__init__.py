"""Statistics on a posterior: annotators, review and the guarantee. Nothing here draws."""
