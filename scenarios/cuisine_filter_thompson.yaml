# A treatment of the A/B test in cuisine_filter.yaml: a personal order, by multi-level Thompson sampling.
extends: cuisine_filter.yaml
name: Personalised
platform: {ranking: thompson}
