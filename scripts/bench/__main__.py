from scripts.common import chosen_modules, publish

for module in chosen_modules(__package__, "races"):
    publish(f"bench {module.__name__.split('.')[-1]}", [race.row() for race in module.races()])
