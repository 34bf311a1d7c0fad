# As social_learning.yaml, but those who pick the same cell split its catch.
extends: social_learning.yaml
name: Social learning with competition
world: {split: true}
