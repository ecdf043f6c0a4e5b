from scripts.common import chosen_modules, markdown, publish

for module in chosen_modules(__package__):
    if hasattr(module, "races"):
        rows = [race.row() for race in module.races()]
        publish(f"bench {module.__name__.split('.')[-1]}", markdown(rows))
    for name, rows in getattr(module, "tables", dict)().items():
        publish(name, markdown(rows))
