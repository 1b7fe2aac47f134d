"""pandas, and other libraries' objects that have `__array__`.

table        a Series or a DataFrame as a kind of value: operators, subscripts, attributes
methods      their methods, and NumPy's functions of them: arguments, labels and refusals
constructors `pd.Series(...)` and `pd.DataFrame({...})`
columns      what most methods compute, on plain arrays
windows      the same for `rolling`, `expanding` and `ewm`
groups       the same for `groupby`
labels       the labels along their axes, which must agree where they meet
array_likes  which objects can be read as arrays; programs run these tests again at each call
"""
