# People in groups choose among three arms, and see what the others chose (Toyokawa, Whalen and Laland 2019).
# Bring the data: a row per trial, with the columns subject, round, machine, result and socialFreq0 to 2.
name: Social bandit
data:
  transactions: social_bandit_choices.csv
  columns: {product: machine, order: round, reward: result}   # its rounds are trials: nothing restarts
lab:
  others_choices: {0: socialFreq0, 1: socialFreq1, 2: socialFreq2}
  own_choice_counted: true
compare_models: [delta_rule, decision_biasing, value_shaping]
