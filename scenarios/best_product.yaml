# The new jar that adds most to Cedar's revenue. Run it: footfall optimize best_product.yaml
scenario: {extends: grocery.yaml, steps: 13}
focus: {brand: Cedar}
objective: revenue
decide:
  design:
    product: {product: new_jar, brand: Cedar, cost: 2.00}
    vary: {price: [2.40, 4.60], sweetness: [0.1, 0.9], size: [15, 32]}
