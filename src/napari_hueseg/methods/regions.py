def find_regions(*a): pass
