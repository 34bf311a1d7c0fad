# Three weeks at 25% off, and the habit that they leave. Run it: footfall compare grocery.yaml promotion.yaml
extends: grocery.yaml
events:
  - {kind: promotion, products: [light], discount: 0.25, start: 4, end: 6}
