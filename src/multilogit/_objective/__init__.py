"""The function that a fit minimizes, in working columns:

    F(W) = Σᵢ sᵢ · CE(yᵢ, softmax(Wᵀxᵢ + oᵢ)) + penalty(W)

`W` is columns × outputs, and an intercept is the last column. Outputs are as in `_model`.
"""
