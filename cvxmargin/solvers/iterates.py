from .routes import objective_history as objective_history
