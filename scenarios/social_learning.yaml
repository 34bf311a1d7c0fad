# Groups of 16 fish a sea of 16 cells. Some learn alone, and some also watch the others.
# Run it, or see what competition changes: footfall compare social_learning.yaml social_competition.yaml
name: Social learning
seed: 1
steps: 30
step: day

products: {grid: [4, 4], markets: 100}
consumers: {count: 1600, arrivals: daily}
network: {kind: complete}
world: {outcomes: gaussian, mean: 10, spread: 2, noise: 4}

behavior: {weights: {}, sharpness: 4, noise_variance: 4}
segments:
  individual:       {weights: {tracker_mean: 1}}
  decision_biasing: {weights: {tracker_mean: 0.5, copying: 0.5}, sharpness: 8, conformity: 3}
  value_shaping:    {weights: {shaped_mean: 1}, rewards_seen: 1}
