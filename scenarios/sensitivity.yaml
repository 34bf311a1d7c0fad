# Which assumptions decide the store brand's share? Run it: footfall sweep sensitivity.yaml
scenario: {extends: grocery.yaml, steps: 13}
focus: {brand: Store}
method: morris
vary:
  behavior.weights.price: [0.1, 0.3]
  behavior.weights.memory: [0.2, 0.5]
  behavior.weights.social: [0, 0.2]
  network.degree: [4, 20]
