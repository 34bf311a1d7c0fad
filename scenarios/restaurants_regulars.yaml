# In restaurants.yaml everyone minds price and ratings, so cheap and well-rated places get the repeat orders.
# At Deliveroo they got the first orders. That appears here, where half the diners mostly follow habit.
extends: restaurants.yaml
name: Browsers and regulars
segments:
  browser:
    weights: {gp_mean: 0.2, gp_uncertainty: 0.6, price: 0.4}
  regular:
    weights: {memory: 0.7, gp_mean: 0.09, gp_uncertainty: 0.05, rating: 0, price: 0, fee: 0, delivery_time: 0}
    trust_in_ratings: 0
