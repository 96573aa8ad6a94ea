"""Backbone manifests and the model card, installed as `edge_agoe.manifests`."""
