"""The papers that reports ask their readers to cite."""

ZHENG = (
    "Zheng, Y., Liu, X. L., Nishiyama, S., Ranganath, C., & O'Reilly, R. C. (2022). Correcting the Hebbian mistake: "
    "Toward a fully error-driven hippocampus. PLOS Computational Biology, 18(10), e1010589."
)
LIU = (
    "Liu, X. L., Ranganath, C., & O'Reilly, R. C. (2024). A complementary learning systems model of how sleep "
    "moderates retrieval practice effects. Psychonomic Bulletin & Review. doi:10.3758/s13423-024-02489-1"
)
SINGH = (
    "Singh, D., Norman, K. A., & Schapiro, A. C. (2022). Proceedings of the National Academy of Sciences, 119(44), "
    "e2123432119. doi:10.1073/pnas.2123432119"
)
LEABRA = (
    "O'Reilly, R. C., Munakata, Y., Frank, M. J., Hazy, T. E., et al. (2012). Computational Cognitive Neuroscience."
)
CHEN = (
    "Chen, H., Hauspie, C., Ergo, K., Buc Calderon, C., & Verguts, T. (2025). Predictive learning as the basis of the "
    "testing effect. Communications Psychology, 3, 18. doi:10.1038/s44271-025-00200-1"
)
SELECTION = (
    "Stephan, K. E., Penny, W. D., Daunizeau, J., Moran, R. J., & Friston, K. J. (2009). Bayesian model selection for "
    "group studies. NeuroImage, 46, 1004–1017.",
    "Rigoux, L., Stephan, K. E., Friston, K. J., & Daunizeau, J. (2014). Bayesian model selection for group studies – "
    "revisited. NeuroImage, 84, 971–985.",
)
KRAGEL = "Kragel, J. E., et al. (2021). Nature Communications. doi:10.1038/s41467-021-24393-1"
POLYN = "Polyn, S. M., Norman, K. A., & Kahana, M. J. (2009). Psychological Review, 116, 129-156."
BADS = (
    "Acerbi, L., & Ma, W. J. (2017). Practical Bayesian optimization for model fitting with Bayesian adaptive direct "
    "search. Advances in Neural Information Processing Systems, 30, 1834–1844.",
    "Singh, G. S., & Acerbi, L. (2024). PyBADS: Fast and robust black-box optimization in Python. Journal of Open "
    "Source Software, 9(94), 5694. doi:10.21105/joss.05694",
)
GLASSER = (
    "Glasser, M. F., et al. (2016). Nature. doi:10.1038/nature18933. Surfaces and labels are from the Human Connectome "
    "Project, WU-Minn Consortium (1U54MH091657), whose data use terms apply."
)
HAUFE = "Haufe, S., et al. (2014). NeuroImage, 87, 96-110."
TFCE = "Smith, S. M., & Nichols, T. E. (2009). NeuroImage, 44, 83-98."
