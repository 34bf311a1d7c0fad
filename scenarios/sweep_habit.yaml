# How a promotion's depth and consumers' memory decide what it sells. Run it: footfall sweep sweep_habit.yaml
scenario: grocery.yaml
focus: {products: tangy}
vary:
  events.0.discount: [0, 0.1, 0.2, 0.3]
  behavior.memory_half_life: [7, 60, 365]
