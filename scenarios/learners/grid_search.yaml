# People search an 8x8 grid of spatially correlated rewards (Schulz, Wu, Ruggeri and Meder 2019).
# Bring the data: a row per trial, with the columns id, round, trial, x, y and z.
name: Grid search
data:
  transactions: grid_search_choices.csv
  columns: {customer: id, product: [x, y], reward: z}
lab: {reveals: 1}
per_person: true
holdout: {rounds: each}
scales: {outcome_mean: 25, outcome_spread: 50}   # the authors' units
fixed: {trembling_hand: 0}                       # their models have none
compare_models:
  gp_ucb: {fixed: {noise_variance: 0.0001}}
  mean_tracker:
  directed_exploration:
