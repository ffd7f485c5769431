"""Everything that uses Ray.

Ray reads its environment variables at import, so a module that imports Ray at its top level is
itself imported only inside `runtime.connect_ray`.
"""
