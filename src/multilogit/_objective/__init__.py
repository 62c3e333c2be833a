"""The function that a fit minimizes, in working columns:

    F(W) = Σᵢ sᵢ · CE(yᵢ, softmax(Wᵀxᵢ)) + Σⱼ (l2ⱼ · ‖Wⱼ‖² / 2 + l1ⱼ · ‖Wⱼ‖₁)

`W` is columns × outputs. There is one output for each class, except that two classes have one
output between them, with the first class's logit held at 0.
"""
