# A shelf of mayonnaise, with one promotion. Run it: footfall run grocery.yaml
name: Mayonnaise shelf
seed: 1
steps: 26
step: week

products:
  - {product: classic,       brand: Alder,  price: 3.50, cost: 2.10, sweetness: 0.3, size: 30}
  - {product: classic_small, brand: Alder,  price: 2.60, cost: 1.40, sweetness: 0.3, size: 15}
  - {product: light,         brand: Alder,  price: 3.80, cost: 2.20, sweetness: 0.5, size: 30}
  - {product: tangy,         brand: Birch,  price: 3.30, cost: 2.00, sweetness: 0.9, size: 30}
  - {product: tangy_squeeze, brand: Birch,  price: 2.90, cost: 1.60, sweetness: 0.9, size: 18}
  - {product: olive,         brand: Cedar,  price: 4.60, cost: 2.70, sweetness: 0.1, size: 24}
  - {product: value,         brand: Store,  price: 2.40, cost: 1.70, sweetness: 0.6, size: 32}

consumers: {count: 10000, purchase_rate: 0.5}
network: {kind: small_world, degree: 10}

behavior:
  weights: {ideal_point: 0.25, price: 0.2, promotion: 0.1, social: 0.05, memory: 0.35, trembling_hand: 0.05}
  choice: logit
  memory_half_life: 60

events:
  - {kind: promotion, products: [tangy], discount: 0.2, start: 10, end: 12}
