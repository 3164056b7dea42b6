"""Which TCP congestion control does best on a cellular network?"""
