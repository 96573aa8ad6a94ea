"""The domain's types: images, boxes, species, deployments and effort. It does no I/O."""
