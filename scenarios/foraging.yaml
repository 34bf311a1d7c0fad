# Flocks of 12 on fields where food lies in clumps, runs out and grows back slowly. Producers search;
# scroungers go where others fed yesterday. Scrounging pays less as it spreads:
#   footfall run foraging.yaml --set segments.scrounger.share=0.8 --set segments.producer.share=0.2
name: Foraging
seed: 1
steps: 40
step: day

products: {grid: [8, 8], markets: 50}
consumers: {count: 600, arrivals: daily}
network: {kind: complete}
world: {outcomes: gaussian, mean: 10, spread: 4, noise: 1, correlation: 0.9, length_scale: 0.3, depletion: 0.2, regrowth: 0.05}

behavior: {weights: {}}
segments:
  producer:  {share: 0.8, weights: {delta_mean: 1}, learning_rate: 0.9, sharpness: 5}
  scrounger: {share: 0.2, weights: {peer_reward: 1}, social_window: 1, sharpness: 10}
