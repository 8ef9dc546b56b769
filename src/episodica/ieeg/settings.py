"""The choices in going from recordings to standardised power in two cortical networks."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from episodica.settings import Settings, SettingsError

Effect = Literal["paper", "none", "drift", "echo", "recall-drift", "confounds"]
"""What can be planted in a synthetic recording."""

# Areas of HCP-MMP1 (Glasser et al. 2016; Human Connectome Project) whose resting partial correlation with PGp (PM) or
# TGd (AT) is at least 0.02. Kragel et al. name these seeds but give no list, so this is a reconstruction.
# The hippocampus (H) passes for AT too, but the networks are cortical.
_PM = "PCV 7Pm POS1 23c 7Am 7PL MIP IFSa 46 LIPd 6a PHA3 TE1p PHT PH TPOJ3 DVT PGp IP0 PF PGs PHA2 V3CD LO3 31a"
_AT = "9m 8BL 45 47l 10v 47s Pir EC PeEc STGa STSda STSdp STSvp TGd TE1a TE2a PGi TGv STSva PI"


class NetworkSettings(Settings):
    """Which bipolar pairs belong to which network."""

    include_hippocampus: bool = False
    """Keep hippocampal pairs, and add area H to the default AT. Naming H in `areas` keeps them too."""
    areas: dict[str, tuple[str, ...]] = Field(
        default_factory=lambda: {"PM": tuple(_PM.split()), "AT": tuple(_AT.split())}
    )
    """Each network's HCP-MMP1 areas, in both hemispheres unless written as L_PGp. The default is PM and AT."""
    surface: Literal["pial", "midthickness", "white"] = "pial"
    """The surface to whose vertices distances are measured."""
    space: Literal["auto", "MNI152", "fsaverage"] = "auto"
    """The coordinates to use; auto prefers fsaverage where a session has both."""
    within_mm: float = Field(8, gt=0)
    """A pair joins the nearest network if it is at most this far from it."""
    clear_mm: float = Field(4, ge=0)
    """Every other network must be farther than this."""
    hippocampus_mm: float = Field(6, ge=0)
    """A pair without anatomical labels counts as hippocampal if it is nearer than this to area H."""
    max_pair_mm: float = Field(20, gt=0)
    """Pairs whose contacts lie farther apart are not adjacent, and are dropped."""
    off_cortex_mm: float = Field(15, gt=0)
    """A contact farther than this from the cortex counts as misplaced."""
    max_off_cortex: float = Field(0.2, ge=0, le=1)
    """A session with a greater share of misplaced contacts has wrong coordinates, and is dropped."""
    max_label_mm: float = Field(40, gt=0)
    """A session is also dropped if its median contact is farther than this from the region that `ind.region` names."""
    exclude_epileptic: bool = False
    """Leave epileptic sites out of every analysis. By default they are left out only in a control."""
    min_pairs: int = Field(5, ge=1)
    """Pairs that a patient needs in every network."""

    @model_validator(mode="after")
    def _has_areas(self) -> Self:
        if not self.areas or not all(self.areas.values()):
            raise SettingsError("should name at least one network, each with at least one area.", ["areas"])
        if self.include_hippocampus and self.areas == NetworkSettings().areas:
            self.areas["AT"] += ("H",)
        return self

    @property
    def keeps_hippocampus(self) -> bool:
        return self.include_hippocampus or any({"H", "L_H", "R_H"} & set(own) for own in self.areas.values())


class RegionSettings(Settings):
    """Which channels are decoded together."""

    regions: str = "auto"
    """networks (PM and AT, from coordinates), hippocampus, all, or a column of the electrode or channel table, each of
    whose labels is a region. auto is networks for iEEG with coordinates, and otherwise all."""
    region_labels: dict[str, tuple[str, ...]] = {}
    """Your own regions, each with its labels in that column. A * stands for any text, as in "*hippocampus*"."""
    region_channels: dict[str, tuple[str, ...]] = {}
    """Your own regions, each with its channels. A bipolar pair belongs if it is listed, or both its contacts are."""
    bipolar: bool = True
    """Subtract neighbouring intracranial contacts. Otherwise, and for scalp EEG, channels are used as recorded."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.region_channels and (self.regions != "auto" or self.region_labels):
            raise SettingsError("cannot be combined with regions or region_labels.", ["region_channels"])
        if self.region_labels and self.regions in ("auto", "networks", "hippocampus", "all"):
            raise SettingsError("needs the column that holds them, as in --regions stein.region.", ["region_labels"])
        listed = [name for own in self.region_channels.values() for name in set(own)]
        if twice := sorted({name for name in listed if listed.count(name) > 1}):
            raise SettingsError(
                f"has {twice[0]} in two regions, but a channel can be in only one.", ["region_channels"]
            )
        return self

    @property
    def by_atlas(self) -> bool:
        """Whether the regions are the atlas's networks, once auto has been settled."""
        return self.regions in ("auto", "networks") and not self.region_channels


class ClockSettings(Settings):
    """Where in a recording each event lies."""

    column: Literal["sample", "onset"] = "sample"
    """The column of the events at which epochs are cut. Events that have no samples are cut at onset."""
    counts_pauses: bool | None = None
    """Whether that column runs on while the recording pauses. By default the files must show it."""


class PowerSettings(Settings):
    """Filtering, wavelets and windows."""

    mains_hz: float | None = Field(None, ge=10)
    """The mains frequency. By default each recording's sidecar gives it."""
    notch_width_hz: float = Field(2, gt=0, le=10)
    """Width of the band that is removed round the mains frequency and each harmonic."""
    notch_order: int = Field(4, ge=1, le=8)
    """The design order of the published Butterworth band-stop. It runs forwards and backwards."""
    notch_harmonics: int = Field(1, ge=0, le=10)
    """Multiples of the mains frequency that the published band-stop removes, for the rows with folds over words. The
    other results have all harmonics removed, unless this is 0, which filters nothing."""
    frequencies: tuple[Annotated[float, Field(ge=0.5)], ...] = Field(
        tuple(3 * 60 ** (step / 7) for step in range(8)), min_length=1, max_length=100
    )
    """Wavelet frequencies in Hz. The default is 8, log-spaced from 3 to 180."""
    cycles: float = Field(5, ge=2, le=20)
    """Wave number: a wavelet's SD in time is cycles / (2 pi f)."""
    encoding_ms: tuple[int, int] = (0, 1600)
    """The window of a studied word, from its onset."""
    recall_ms: tuple[int, Annotated[int, Field(le=-100)]] = (-900, -100)
    """The window of a recall, from the start of speech. No later signal is read."""
    buffer_ms: int = Field(1000, ge=0, le=10_000)
    """Signal added on either side of a window: real for studied words, mirrored for recalls."""
    bin_ms: int = Field(20, ge=5)
    """Log power, or voltage, is averaged in bins of this length."""
    course_bins: int = Field(5, ge=1)
    """With a target, this many bins of power are averaged for each point of a time course."""

    @model_validator(mode="after")
    def _whole_bins(self) -> Self:
        for name, (start, end) in [("encoding_ms", self.encoding_ms), ("recall_ms", self.recall_ms)]:
            if not 0 < end - start <= 30_000 or (end - start) % self.bin_ms:
                raise SettingsError(f"should span a whole number of {self.bin_ms} ms bins, up to 30 s.", [name])
        return self

    @property
    def recall_times(self) -> range:
        """The centres of the recall bins, in ms from the start of speech."""
        return range(self.recall_ms[0], self.recall_ms[1] + 1, self.bin_ms)


class ArtefactSettings(Settings):
    """Which channels and epochs are left out. The rule looks only at the voltage."""

    reject: bool = True
    """Look for railing, dropouts, spikes and large swings. Flat and missing signal is always left out."""
    railing_share: float = Field(0.01, gt=0, le=1)
    """A channel rails if it stays at its highest or lowest value for more than this share of an epoch."""
    robust_sds: float = Field(5, gt=0)
    """The log of an epoch's peak, or of its steepest step, is unusual this many SDs above the channel's median."""
    times_usual: float = Field(2, ge=1)
    """To count as an artefact it must also be this many times that median."""
    max_channel_share: float = Field(0.2, ge=0, lt=1)
    """A channel with artefacts in a greater share of epochs is left out."""
    max_epoch_share: float = Field(0.1, ge=0, lt=1)
    """An epoch with artefacts in a greater share of channels is left out. Otherwise only those channels' values are."""


class ConnectivitySettings(Settings):
    """Power correlations within and between networks, matched for the length of the connection."""

    draws: int = Field(1000, ge=1, le=100_000)
    """Random matchings over which the correlations are averaged."""
    matching: Literal["caliper", "all"] = "caliper"
    """caliper keeps only matches that are close in length; all keeps as many as the smaller set allows."""
    caliper_mm: float = Field(2, gt=0)
    """The greatest difference in length within a match."""
    min_matches: int = Field(3, ge=1)
    """A network with fewer matches in the average draw is left out."""
    max_mismatch_mm: float = Field(5, gt=0)
    """A network is left out if the mean lengths of its matched sets differ by more."""
    distance_bin_mm: float = Field(10, ge=1)
    """The width of the bands in which connectivity is shown against distance."""
    fisher_z: bool = True
    """Average correlations on Fisher's z scale."""
    shared_contacts: bool = False
    """Keep connections between pairs that share a contact, and so share signal."""
