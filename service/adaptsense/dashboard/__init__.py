"""The dashboard's pages, and the backtest report that shares their charts."""
