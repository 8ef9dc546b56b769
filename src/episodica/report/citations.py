"""The papers that reports ask their readers to cite."""

ZHENG = (
    "Zheng, Y., Liu, X. L., Nishiyama, S., Ranganath, C., & O'Reilly, R. C. (2022). Correcting the Hebbian mistake: "
    "Toward a fully error-driven hippocampus. PLOS Computational Biology, 18(10), e1010589. "
    "doi:10.1371/journal.pcbi.1010589"
)
LIU = (
    "Liu, X. L., Ranganath, C., & O'Reilly, R. C. (2024). A complementary learning systems model of how sleep "
    "moderates retrieval practice effects. Psychonomic Bulletin & Review, 31(5), 2022–2035. "
    "doi:10.3758/s13423-024-02489-1"
)
SINGH = (
    "Singh, D., Norman, K. A., & Schapiro, A. C. (2022). Proceedings of the National Academy of Sciences, 119(44), "
    "e2123432119. doi:10.1073/pnas.2123432119"
)
LEABRA = (
    "O'Reilly, R. C., Munakata, Y., Frank, M. J., Hazy, T. E., & contributors (2012). Computational "
    "Cognitive Neuroscience (1st ed.). Wiki book. https://CompCogNeuro.org"
)
CHEN = (
    "Chen, H., Hauspie, C., Ergo, K., Buc Calderon, C., & Verguts, T. (2025). Predictive learning as the basis of the "
    "testing effect. Communications Psychology, 3, 18. doi:10.1038/s44271-025-00200-1"
)
SELECTION = (
    "Stephan, K. E., Penny, W. D., Daunizeau, J., Moran, R. J., & Friston, K. J. (2009). Bayesian model selection for "
    "group studies. NeuroImage, 46(4), 1004–1017. doi:10.1016/j.neuroimage.2009.03.025",
    "Rigoux, L., Stephan, K. E., Friston, K. J., & Daunizeau, J. (2014). Bayesian model selection for group studies – "
    "revisited. NeuroImage, 84, 971–985. doi:10.1016/j.neuroimage.2013.08.065",
)
KRAGEL = (
    "Kragel, J. E., Ezzyat, Y., Lega, B. C., Sperling, M. R., Worrell, G. A., Gross, R. E., Jobst, B. C., Sheth, "
    "S. A., Zaghloul, K. A., Stein, J. M., & Kahana, M. J. (2021). Distinct cortical systems reinstate the content and "
    "context of episodic memories. Nature Communications, 12, 4444. doi:10.1038/s41467-021-24393-1"
)
POLYN = (
    "Polyn, S. M., Norman, K. A., & Kahana, M. J. (2009). A context maintenance and retrieval model of organizational "
    "processes in free recall. Psychological Review, 116(1), 129–156. doi:10.1037/a0014420"
)
BADS = (
    "Acerbi, L., & Ma, W. J. (2017). Practical Bayesian optimization for model fitting with Bayesian adaptive direct "
    "search. Advances in Neural Information Processing Systems, 30, 1834–1844.",
    "Singh, G. S., & Acerbi, L. (2024). PyBADS: Fast and robust black-box optimization in Python. Journal of Open "
    "Source Software, 9(94), 5694. doi:10.21105/joss.05694",
)
GLASSER = (
    "Glasser, M. F., Coalson, T. S., Robinson, E. C., Hacker, C. D., Harwell, J., Yacoub, E., Ugurbil, K., Andersson, "
    "J., Beckmann, C. F., Jenkinson, M., Smith, S. M., & Van Essen, D. C. (2016). A multi-modal parcellation of human "
    "cerebral cortex. Nature, 536(7615), 171–178. doi:10.1038/nature18933. Surfaces and labels are from the Human "
    "Connectome Project, WU-Minn Consortium (1U54MH091657), whose data use terms apply."
)
HAUFE = (
    "Haufe, S., Meinecke, F., Görgen, K., Dähne, S., Haynes, J.-D., Blankertz, B., & Bießmann, F. (2014). On the "
    "interpretation of weight vectors of linear models in multivariate neuroimaging. NeuroImage, 87, 96–110. "
    "doi:10.1016/j.neuroimage.2013.10.067"
)
TFCE = (
    "Smith, S. M., & Nichols, T. E. (2009). Threshold-free cluster enhancement: Addressing problems of smoothing, "
    "threshold dependence and localisation in cluster inference. NeuroImage, 44(1), 83–98. "
    "doi:10.1016/j.neuroimage.2008.03.061"
)
