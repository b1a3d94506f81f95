<?php
const OWN_PRELOAD = 'own preload';
