"""May we upgrade, is this gate ready, and since when does a case fail?"""
