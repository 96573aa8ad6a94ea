"""From labels to backbones: AGOE rounds, and the gate that judges each new model."""
