# A treatment of the A/B test in cuisine_filter.yaml: cuisines by alphabet.
extends: cuisine_filter.yaml
name: Alphabetical
platform: {ranking: alphabetical}
