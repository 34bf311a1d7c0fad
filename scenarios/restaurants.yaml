# Diners who learn which restaurants they like, by GP-UCB, as in Schulz et al.'s (2019) study of Deliveroo.
# Run it, then look for the study's signatures:
#   footfall run restaurants.yaml --transactions -o orders
#   footfall diagnose orders/job.yaml
name: Restaurants
seed: 1
steps: 12
step: week

products: {restaurants: 6000, markets: 100, districts: 4, turnover: 0.05}
attributes: [cuisine, cuisine_group, price]   # what diners generalise over
consumers: {count: 8000, purchase_rate: 1, rate_spread: 1.1}
network: {kind: none}
delivery: {newcomers: 0.2, travellers: 0.01}
scales: {outcome_spread: 0.25}   # beliefs are in quarters of a star

world:
  outcomes: rating
  mean: 3.95
  spread: 0.12
  noise: 0.4
  correlation: 0.5      # similar restaurants are about as good
  length_scale: 0.85
  taste: 7.5            # diners disagree far more than restaurants differ
  market_spread: 0.45   # some cities eat better than others,
  market_variety: 0.7   # and some more unevenly

behavior:
  weights:
    gp_mean: 0.1
    gp_uncertainty: 0.24
    untried:price: 0.19   # the listing decides what gets a first try; then the meal speaks for itself
    untried:rating: 0.14
    untried:delivery_time: 0.23
    rating_count: 0.05
    fee: 0.03
    trembling_hand: 0.02
  sharpness: 34
  noise_variance: 2
  length_scale: 0.6
