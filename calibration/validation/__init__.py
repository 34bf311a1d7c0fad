"""How far a fit can be trusted: held-out scores beside baselines, and the free-running backtest."""
