# A new jar, known only by its attributes and price. Run it: footfall compare grocery.yaml launch.yaml
extends: grocery.yaml
events:
  - kind: launch
    start: 5
    product: {product: olive_small, brand: Cedar, price: 3.20, cost: 1.70, sweetness: 0.1, size: 14}
