# Strategies side by side on 40 five-armed bandits, one play a day. The report charts their regret.
# Run it: footfall run tournament.yaml
name: Strategy tournament
seed: 1
steps: 100
step: day

products: {grid: [5], markets: 40}
consumers: {count: 3200, arrivals: daily}
network: {kind: none}
world: {outcomes: bernoulli}

behavior: {weights: {}, choice: max}
segments:
  random:              {weights: {trembling_hand: 1}}
  win_stay_lose_shift: {weights: {win_stay: 1}}
  greedy:              {weights: {beta_mean: 1}}
  epsilon_greedy:      {weights: {beta_mean: 0.9, trembling_hand: 0.1}}
  softmax:             {weights: {beta_mean: 1}, choice: logit, sharpness: 10}
  ucb:                 {weights: {beta_mean: 0.5, beta_uncertainty: 0.5}}
  thompson:            {weights: {beta_thompson: 1}}
  gittins:             {weights: {gittins: 1}, discount: 0.97}
