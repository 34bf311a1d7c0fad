# People choose between two Gaussian arms (Gershman 2018, experiment 2).
# Bring the data: a row per trial, with the columns subject, block, trial, choice and reward.
name: Two arms
data: {transactions: two_armed_choices.csv}
holdout: {rounds: each}
scales: {outcome_mean: 0, outcome_spread: 10}   # the task's own prior
fixed: {noise_variance: 0.1}                    # and its noise, in those units
compare_models: [win_stay_lose_shift, mean_tracker, directed_exploration, random_exploration, directed_and_random]
