# Diners who learn which restaurants they like, by GP-UCB, as in Schulz et al.'s (2019) study of Deliveroo.
# Run it, then look for the study's signatures:
#   footfall run restaurants.yaml --transactions -o orders
#   footfall diagnose orders/job.yaml
name: Restaurants
seed: 1
steps: 12
step: week

products: {restaurants: 3600, markets: 60, districts: 4, turnover: 0.05}
attributes: [cuisine, cuisine_group, price, delivery_time]   # what diners generalise over
consumers: {count: 6000, purchase_rate: 1, rate_spread: 0.5}
network: {kind: none}
delivery: {newcomers: 0.2, travellers: 0.01}

world:
  outcomes: rating
  mean: 4.3
  spread: 0.25
  correlation: 0.5      # similar restaurants are about as good
  taste: 2              # diners disagree more than restaurants differ
  market_spread: 0.6    # some cities eat better than others,
  market_variety: 0.4   # and some more unevenly

behavior:
  weights:
    gp_mean: 0.29
    gp_uncertainty: 0.28
    rating: 0.01
    rating_count: 0.05
    price: 0.1
    fee: 0.1
    delivery_time: 0.15
    trembling_hand: 0.02
  sharpness: 12
  trust_in_ratings: 1   # an untried restaurant is expected to be as good as its public rating
  noise_variance: 2
  length_scale: 0.4
