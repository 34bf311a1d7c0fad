# What if Alder raised its prices by 5%? Run it: footfall compare grocery.yaml price_rise.yaml
extends: grocery.yaml
events:
  - {kind: price, brand: Alder, change: 0.05, start: 1}
