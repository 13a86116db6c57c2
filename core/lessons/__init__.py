"""The workshop's lessons: small experiments on drawn leaves, which check their own claims."""
