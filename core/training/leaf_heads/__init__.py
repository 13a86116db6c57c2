"""Training the leaf detector and the leaf segmenter, which all models share."""
