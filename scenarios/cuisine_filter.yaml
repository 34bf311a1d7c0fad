# The control of DoorDash's A/B test: cuisines in the order that local operators set. Run the test:
#   footfall compare cuisine_filter.yaml cuisine_filter_alphabetical.yaml cuisine_filter_thompson.yaml
name: Operator's order
seed: 1
steps: 10
step: week

products: {restaurants: 400, markets: 4, districts: 4}
attributes: [cuisine, cuisine_group]
consumers: {count: 3000, purchase_rate: 1.5}
network: {kind: none}
delivery: {newcomers: 0.3, travellers: 0.02}
world: {outcomes: rating, correlation: 0.5, taste: 0.5, share_rated: 0.3}
demand: {buy_probability: 0.4, attraction: 1}   # a visit may end without an order

behavior:
  weights: {ideal_point: 0.55, tracker_mean: 0.08, rating: 0.06, price: 0.1, delivery_time: 0.12, position: 0.07, trembling_hand: 0.02}

platform:
  ranking: operator
  order: [pizza, burgers, chinese, indian, mexican]
  local_orders:
    city2: [japanese, thai, pizza, burgers, salads]
