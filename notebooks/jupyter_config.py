"""JupyterLab's settings, for `make notebook` and `docker compose up notebook`."""

c = get_config()  # noqa: F821 (Jupyter provides it)
c.ServerApp.ip = "127.0.0.1"
c.ServerApp.allow_root = True  # where root owns results/
c.LabApp.default_url = "/lab/tree/notebooks/1-first-comparison.ipynb"
# Neither of these is worth a request to the internet.
c.LabApp.news_url = None
c.LabApp.check_for_updates_class = "jupyterlab.NeverCheckForUpdate"
