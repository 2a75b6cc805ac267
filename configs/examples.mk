# The worked examples of docs/examples.md, as targets for `make reproduce`.
# NAME.data.yaml makes NAME.csv. A fit makes NAME.json, and its report as NAME.txt.

OUT ?= out/examples
C := configs/examples
PARABOLA := 10*(x - 0.5)^2 - x
SINC := sinc(2*pi*5*(x - 0.234))

FIGURES := 01-line 02-many-lines 03-descent 03-descent-cost 04-from-ones 04-from-zeros \
	05-plane-cost 06-degrees 07-degrees 07-rows 08-scaling 09-rates 09-zigzag 09-bowl 05-plane \
	11-recovery 11-recovery-cost 12-sinc 12-stalled 13-three-points \
	14-rbfs 14-sigmoids 14-combination 14-polynomial 16-ridge 17-complexity \
	17-evidence 18-predictive 19-paths 19-subsets 20-slip house

# Example 10 has its own names for each edition of the data, so that neither passes for the other.
ifdef HOUSING
HOUSES := $(OUT)/10-housing-kaggle
else
HOUSES := $(OUT)/10-housing-bundled
endif

.PHONY: reproduce
.SECONDARY:
reproduce: $(FIGURES:%=$(OUT)/%.png) $(HOUSES)-cost.png $(OUT)/15-redundant.json ## Rebuild the worked examples
ifndef HOUSING
	@echo "Example 10 ran on the bundled data. For Kaggle's: make reproduce HOUSING=path/to/Housing.csv"
endif
	@echo "The figures and reports are in $(OUT)."

$(OUT):
	mkdir -p $@

# In a rule, the first prerequisite is the data or the model, and a config is passed with -c.
CONFIG = $(addprefix -c ,$(filter %.yaml,$^))
DATA = $(filter %.csv,$^)
REPORT = > $(basename $@).txt 2>&1 || { cat $(basename $@).txt; false; }
FIT = $(LRCLI) fit $(DATA) $(CONFIG) -o $@ $(1) $(REPORT)
PLOT = $(LRCLI) plot $(filter %.json,$^) $(addprefix --data ,$(DATA)) $(CONFIG) -o $@

$(OUT)/%.csv: $(C)/%.data.yaml $(READY) | $(OUT)
	$(LRCLI) simulate $(CONFIG) -o $@
$(OUT)/%.png: $(C)/%.biasvar.yaml $(READY) | $(OUT)
	$(LRCLI) biasvar $(CONFIG) --plot $@ $(REPORT)
$(OUT)/%.png: $(C)/%.plot.yaml $(READY) | $(OUT)
	$(PLOT)
$(OUT)/%-cost.png: $(OUT)/%.json
	$(PLOT) --kind cost
$(OUT)/%.json: $(C)/%.fit.yaml $(READY) | $(OUT)
	$(call FIT)

$(OUT)/01-line.json: $(OUT)/01-line.csv
	$(call FIT)
$(OUT)/01-line.png: $(OUT)/01-line.json $(OUT)/01-line.csv
	$(PLOT) --truth '4 + 6*x'

$(OUT)/03-descent.json: $(OUT)/01-line.csv
$(OUT)/03-descent.png: $(OUT)/03-descent.json $(OUT)/01-line.csv
	$(PLOT) --truth '4 + 6*x'

$(OUT)/04-from-%.png: $(OUT)/03-descent.json $(OUT)/01-line.csv
	$(PLOT) --kind steps --steps 5 --init $*

$(OUT)/05-plane.json: $(OUT)/05-plane.csv
$(OUT)/05-plane.png: $(OUT)/05-plane.json $(OUT)/05-plane.csv
	$(PLOT) --kind surface

$(OUT)/06/degree-%.json: $(OUT)/06-parabola.csv
	@mkdir -p $(@D)
	$(call FIT,--degree $*)
$(OUT)/06-degrees.png: $(foreach d,1 2 4 8,$(OUT)/06/degree-$d.json) $(OUT)/06-parabola.csv
	$(PLOT) --panels --range 0,1 --truth '$(PARABOLA)'

$(OUT)/08/scale-%.json: $(OUT)/08-scaling.csv $(C)/08-scaling.fit.yaml
	@mkdir -p $(@D)
	$(call FIT,--scale $*)
$(OUT)/08-scaling.png: $(OUT)/08/scale-none.json $(OUT)/08/scale-standard.json
	$(PLOT) --kind contour

$(OUT)/09-rates.json: $(OUT)/08-scaling.csv
$(OUT)/09-rates.png: $(OUT)/09-rates.json
	$(PLOT) --kind cost --alpha 0.001,0.01,0.1,1
$(OUT)/09-zigzag.png: $(OUT)/09-rates.json
	$(PLOT) --kind contour --alpha 0.01,0.24,0.29 --steps 60 --panels
$(OUT)/09-bowl.json: $(OUT)/01-line.csv
	$(call FIT,--no-intercept)
$(OUT)/09-bowl.png: $(OUT)/09-bowl.json
	$(PLOT) --kind bowl --alpha 0.5,9,11.5

$(OUT)/10-housing-bundled.json: data/Housing.csv configs/housing-bundled.yaml $(READY) | $(OUT)
	$(call FIT)
# HOUSING may name another file each time, so this one is always remade.
$(OUT)/10-housing-kaggle.json: configs/housing.yaml FORCE $(READY) | $(OUT)
	$(call FIT,"$(HOUSING)")
.PHONY: FORCE

$(OUT)/11-recovery.json: $(OUT)/11-recovery.csv
$(OUT)/11-recovery.png: $(OUT)/11-recovery.json $(OUT)/11-recovery.csv
	$(PLOT) --truth '1 + 2*x' --title 'The truth is 1 + 2x'

$(OUT)/12/degree-%.json: $(OUT)/12-sinc.csv
	@mkdir -p $(@D)
	$(call FIT,--degree $* $(if $(filter 20,$*),--min-norm))
$(OUT)/12-sinc.png: $(foreach d,1 2 3 8 10 20,$(OUT)/12/degree-$d.json) $(OUT)/12-sinc.csv
	$(PLOT) --panels --range 0,1 --truth '$(SINC)'
$(OUT)/12-stalled.json: $(OUT)/12-sinc.csv
$(OUT)/12-centred.json: $(OUT)/12-sinc.csv $(C)/12-stalled.fit.yaml
	$(call FIT,-x 'I(x - 0.5)' --scale standard --iterations 90000000)
$(OUT)/12-stalled.png: $(addprefix $(OUT)/12,/degree-10.json -stalled.json -centred.json -sinc.csv)
	$(PLOT) --range 0,1 --panels --labels 'exact,descent,descent after centring'

$(OUT)/13-line.json: data/three-points.csv $(READY) | $(OUT)
	$(call FIT)
$(OUT)/13-quadratic.json: data/three-points.csv $(READY) | $(OUT)
	$(call FIT,--degree 2)
$(OUT)/13-three-points.png: $(foreach m,line quadratic gaussians,$(OUT)/13-$m.json) data/three-points.csv
	$(PLOT) --range 0,4

$(OUT)/15-redundant.json: $(OUT)/06-parabola.csv

$(OUT)/17-complexity.json: $(OUT)/17-wave.csv
$(OUT)/17-complexity.png: $(OUT)/17-complexity.json
	$(PLOT) --kind validation

$(OUT)/17-evidence.json: $(OUT)/17-wave.csv $(C)/17-complexity.fit.yaml
	$(call FIT,--bayes)
$(OUT)/17-evidence.png: $(OUT)/17-evidence.json
	$(PLOT) --kind validation

# Each size of sample is a group: the first rows of one table, marked by how many they are.
$(OUT)/18-samples.csv: $(OUT)/18-wave.csv
	{ echo rows,x,y; for n in 4 10 25; do sed -n "2,$$((n + 1))s/^/$$n,/p" $<; done; } > $@
$(OUT)/18-predictive.json: $(OUT)/18-samples.csv $(C)/18-predictive.fit.yaml
	$(call FIT,--by rows)
$(OUT)/18-predictive.png: $(OUT)/18-predictive.json $(OUT)/18-samples.csv
	$(PLOT) --panels --interval prediction --range 0,1 --truth 'sin(2*pi*x)'

$(OUT)/19-lasso.json $(OUT)/19-ridge.json: $(OUT)/19-%.json: data/Housing.csv $(READY) | $(OUT)
	$(call FIT,-y price --$* auto)
$(OUT)/19-paths.png: $(OUT)/19-lasso.json $(OUT)/19-ridge.json
	$(PLOT) --kind path --labels lasso,ridge
$(OUT)/19-subsets.json: data/Housing.csv $(READY) | $(OUT)
	$(call FIT,-y price --select best)
$(OUT)/19-subsets.png: $(OUT)/19-subsets.json
	$(PLOT) --kind validation

$(OUT)/20-squares.json: data/slipped.csv $(READY) | $(OUT)
	$(call FIT)
$(OUT)/20-huber.json: data/slipped.csv $(READY) | $(OUT)
	$(call FIT,--loss huber)
$(OUT)/20-median.json: data/slipped.csv $(READY) | $(OUT)
	$(call FIT,--quantile 0.5)
$(OUT)/20-slip.png: $(foreach m,squares huber median,$(OUT)/20-$m.json) data/slipped.csv
	$(PLOT) --panels --interval none

$(OUT)/house.json: data/Housing.csv $(READY) | $(OUT)
	$(call FIT,-f 'log(price) ~ log(lotsize)*airco + bathrms')
$(OUT)/house.png: $(OUT)/house.json data/Housing.csv
	$(PLOT)
