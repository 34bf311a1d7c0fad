# Diners who learn which restaurants they like, by GP-UCB, as in Schulz et al.'s (2019) study of Deliveroo.
# Run it, then look for the study's signatures:
#   footfall run restaurants.yaml --transactions -o orders
#   footfall diagnose orders/job.yaml
name: Restaurants
seed: 1
steps: 12
step: week

products: {restaurants: 1200, markets: 12, districts: 4, turnover: 0.05}
attributes: [cuisine, cuisine_group, price, delivery_time]   # what diners generalise over
consumers: {count: 4000, purchase_rate: 1, rate_spread: 0.5}
network: {kind: none}
delivery: {newcomers: 0.2, travellers: 0.01}

world:
  outcomes: rating
  correlation: 0.5      # similar restaurants are about as good
  market_spread: 0.4    # some cities eat better than others
  taste: 1              # and diners disagree

behavior:
  weights:
    gp_mean: 0.4
    gp_uncertainty: 0.1
    rating: 0.05
    rating_count: 0.05
    price: 0.1
    fee: 0.1
    delivery_time: 0.18
    trembling_hand: 0.02
  choice: logit
  length_scale: 0.5
